"""From a path to bytes and text: listing, archives, compression and encodings."""
