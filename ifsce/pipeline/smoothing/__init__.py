"""`smooth`: removing speckle from any colour method's classes."""
