"""The `robofish` command. Only the chosen command's module is imported, to keep it quick."""

import argparse
import os
import sys
from importlib import import_module

from robofish_core.errors import UserError

COMMANDS = {
    "sim": "run the simulated tank",
    "tank": "run the real tank, or the virtual rig",
    "start": "arm the robot and start a trial",
    "stop": "stop and disarm the robot",
    "swap": "change the leader of a running robot",
    "train": "train a policy",
    "tune": "search for training settings",
    "evaluate": "score leaders in simulation",
    "swarm": "train or score a swarm that learns to school",
    "fit": "learn a simulated fish from tracks",
    "realism": "measure how far a simulated fish is from tracks",
    "reproduce": "train and measure the studies of a paper",
    "calibrate": "calibrate the cameras or the robot",
    "track": "track fish in a video or a folder of frames",
    "replay": "watch a leader against recorded fish",
    "report": "make a report of one trial or many",
    "export": "write a recording as tracks",
    "recover": "make a cut-off recording whole",
}
TRAIN_EXTRA = {"torch", "onnx", "onnxscript", "optuna", "tensorboard"}


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Our arrays are small and our work is shared among processes. NumPy reads this on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = argparse.ArgumentParser(
        prog="robofish", description="A robot fish that leads guppies."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, allow_abbrev=False)
            if arguments[:1] == [name]:
                module = import_module(f"robofish_bringup.commands.{name}")
                command.description = module.__doc__
                module.configure(command)
        options = parser.parse_args(arguments)
        return module.run(options) or 0
    except UserError as error:
        problem = str(error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in TRAIN_EXTRA:
            raise
        problem = f"{arguments[0]} needs the train extra: pip install '.[train]' in the checkout"
    except KeyboardInterrupt:
        return 130
    print(f"robofish: {problem}", file=sys.stderr)
    return 1
