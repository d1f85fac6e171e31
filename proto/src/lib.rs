//! The `cos.v1` API. The `.proto` files beside this crate are its reference.

#[allow(clippy::large_enum_variant, reason = "the shapes are protobuf's")]
pub mod v1 {
    tonic::include_proto!("cos.v1");
}

/// What the reflection service serves.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The metadata key under which an error gives its stable code.
pub const ERROR_CODE_KEY: &str = "cos-error";
