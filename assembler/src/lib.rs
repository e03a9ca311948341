//! Joins parts into whole messages and routes them.
