from kernelgrid.cli import main

raise SystemExit(main())
