"""The state topic's format and the rules of exactly once. There is no loop here."""
