from vitbook.cli import main

raise SystemExit(main())
