"""What is wrong with a program's synchronisation, found from its recorded order and never from its timing."""
