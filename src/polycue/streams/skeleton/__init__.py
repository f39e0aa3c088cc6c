"""The stream kind `skeleton`: the joints of a body, in two or three dimensions."""
