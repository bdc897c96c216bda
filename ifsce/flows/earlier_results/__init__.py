"""How a run treats what OUT already holds, so that nothing is lost without a word."""
