//! Alphabets, user data headers, splitting and joining, addresses.
