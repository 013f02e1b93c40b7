"""C-SCN with an encoder that is tuned through both branches, mixed with the matching network on the frozen one."""
