//! Every gRPC method, from the descriptors, and a way to call any of them.

use prost::{
    Message,
    bytes::{Buf, BufMut},
};
use prost_types::{FieldDescriptorProto, FileDescriptorSet};
use tonic::{
    Status,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

pub struct Method {
    /// Such as `Turns/Submit`.
    pub name: String,
    pub path: String,
    pub fields: Vec<FieldDescriptorProto>,
}

pub fn methods() -> Vec<Method> {
    let sets = [
        cos_proto::DESCRIPTORS,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
    ];
    let files = Vec::from_iter(sets.into_iter().flat_map(|set| FileDescriptorSet::decode(set).unwrap().file));
    let mut methods = Vec::new();
    for (file, service) in
        files.iter().flat_map(|file| file.service.iter().map(move |service| (file, service)))
    {
        for method in &service.method {
            let name = format!("{}/{}", service.name(), method.name());
            let mut messages = files.iter().flat_map(|file| &file.message_type);
            let input =
                messages.find(|it| method.input_type().ends_with(&format!(".{}", it.name()))).unwrap();
            methods.push(Method {
                path: format!("/{}.{name}", file.package()),
                name,
                fields: input.field.clone(),
            });
        }
    }
    methods
}

/// Messages as their bytes.
pub struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, into: &mut EncodeBuf<'_>) -> Result<(), Status> {
        into.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(from.copy_to_bytes(from.remaining()).into()))
    }
}
