# Records, and the commands that read them.
