"""Map-reduce over blocks: the term × class table, and the census of documents."""
