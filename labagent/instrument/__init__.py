"""What instruments and consoles share: everything but the link that carries their commands."""
