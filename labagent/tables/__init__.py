"""Tables of measurements, as engineers save them, and the data sets made from them."""
