"""The three networks, in torch. Only training imports them."""
