//! Rate sheets: reading, guarding and importing them.
