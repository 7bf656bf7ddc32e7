from jaxscale.cli import main

main()
