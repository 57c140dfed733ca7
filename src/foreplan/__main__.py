from foreplan.cli import main

raise SystemExit(main())
