"""What is known ahead. Each series fits its own response to it, and a network forecasts the rest."""
