from regraft.cli.launch import launch

launch()
