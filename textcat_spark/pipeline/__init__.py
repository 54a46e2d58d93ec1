"""The stages that commands are made of, between their inputs and their run."""
