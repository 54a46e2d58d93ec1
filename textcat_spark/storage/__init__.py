"""From a path to bytes and text: locations, listing, archives, compression and encodings."""
