"""Small policy files written with onnx alone, as an outside author would."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def counting_model(bins=72, history=3, goal=True, forward=0.01, batch="batch", **metadata):
    """A policy whose turn is 1e-4 times the steps since its memory was last cleared."""
    rows = history + 1 + goal
    weights = {
        "blind": np.zeros((rows * bins, 2)),
        "one": np.ones(1),
        "gain": np.array([[1e-4, 0]]),
        "bias": np.array([0, forward]),
    }
    nodes = [
        helper.make_node("Flatten", ["observation"], ["flat"]),
        helper.make_node("Gemm", ["flat", "blind", "bias"], ["seen"]),
        helper.make_node("MatMul", ["state", "gain"], ["remembered"]),
        helper.make_node("Add", ["seen", "remembered"], ["action"]),
        helper.make_node("Add", ["state", "one"], ["next_state"]),
    ]

    def ports(**shapes):
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, *shape])
            for name, shape in shapes.items()
        ]

    graph = helper.make_graph(
        nodes,
        "counting",
        ports(observation=[rows, bins], state=[1]),
        ports(action=[2], next_state=[1]),
        [numpy_helper.from_array(value.astype("f4"), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    described = {"format": 1, "period": 0.1, "bins": bins, "field_of_view": 360}
    described |= {"history": history, "goal": goal, "tank": [1.0, 1.0], **metadata}
    helper.set_model_props(model, {"robofish": json.dumps(described)})
    return model


def write_policy(path, **options):
    path.write_bytes(counting_model(**options).SerializeToString())
    return path


def steps_remembered(action):
    return round(action.turn / 1e-4)
