"""`statecast serve`: a reader of the forecasts, with a page, a JSON API and watches. It needs no model."""
