//! IR to IR: scalar passes, barrier regions and the vectoriser.
