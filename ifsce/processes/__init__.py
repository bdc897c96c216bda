"""What any layer may need of the machine: its cores, and child processes that end with their parent."""
