import sys

from ifsce.cli.main import main

sys.exit(main())
