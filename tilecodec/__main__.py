from tilecodec._cli import main

raise SystemExit(main())
