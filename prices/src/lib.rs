//! What a part costs at a supplier, and what a customer pays for it.
