"""The store that replicas share. Python moves the bytes; the rules are in the scripts under lua/."""
