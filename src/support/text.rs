//! Turns the bytes of a file into text. Every kind of text input goes through here.

use encoding_rs::{Encoding, UTF_8};
use std::borrow::Cow;

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark, as Windows' shell saves it.
///
/// The mark is removed. A malformed byte becomes U+FFFD, so one in a comment does no harm.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// For text that a caller of the library decoded, since `std::fs::read_to_string` keeps a byte-order mark.
pub fn without_bom(text: &str) -> &str {
    &text[Encoding::for_bom(text.as_bytes()).map_or(0, |(_, length)| length)..]
}
