//! The one binary encoding. It is not self-describing: never reorder a stored type's fields or
//! variants, and only add variants at the end.

use bincode::config::Config;
use serde::{Deserialize, Serialize};

use crate::limits;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(pub String);

fn config() -> impl Config {
    bincode::config::standard().with_limit::<{ limits::DECODE_BYTES }>()
}

pub fn encode(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    encode_into(&mut bytes, value);
    bytes
}

pub fn encode_into(bytes: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    bincode::serde::encode_into_std_write(value, bytes, config())
        .expect("stored types have known lengths, and a Vec takes every write");
}

/// The value at the start of `bytes`, and what follows it.
pub fn decode_prefix<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8]), DecodeError> {
    let (value, read) = bincode::serde::borrow_decode_from_slice(bytes, config())
        .map_err(|error| DecodeError(error.to_string()))?;
    Ok((value, &bytes[read..]))
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    match decode_prefix(bytes)? {
        (value, []) => Ok(value),
        (_, rest) => Err(DecodeError(format!("{} bytes are left over", rest.len()))),
    }
}
