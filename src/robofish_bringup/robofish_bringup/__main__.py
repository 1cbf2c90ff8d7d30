import sys

from robofish_bringup.cli import main

sys.exit(main())
