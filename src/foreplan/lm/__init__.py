"""Model back ends behind one protocol. Each loads only when it is asked for."""
