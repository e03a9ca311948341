//! SMPP framing, lenient decoding, the session core and its socket shell.
