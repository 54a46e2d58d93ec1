"""What an input leaves unsaid: its columns, its header and its dialect. Where that is not plain, the user is asked."""
