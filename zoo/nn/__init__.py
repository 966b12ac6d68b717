"""Networks and the mathematics that methods share."""
