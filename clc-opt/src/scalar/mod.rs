//! Passes that know nothing of work-items.
