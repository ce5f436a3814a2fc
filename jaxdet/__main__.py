from jaxdet.cli import main

raise SystemExit(main())
