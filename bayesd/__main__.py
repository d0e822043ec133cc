from bayesd.cli.main import main

raise SystemExit(main())
