from mmuda.cli import main

main()
