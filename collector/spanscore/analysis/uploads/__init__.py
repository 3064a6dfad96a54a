"""Files that people bring to be graded with no terminal, and all that is made from them."""
