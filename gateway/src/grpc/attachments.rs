use cos_actors::{UploadState, Variant};
use cos_engine::refusal::Error;
use cos_proto::v1::{self, attachments_server::Attachments};
use tonic::{Request, Response};

use super::{Grpc, Reply, open, parse};
use crate::wire;

#[tonic::async_trait]
impl Attachments for Grpc {
    async fn begin(&self, request: Request<v1::BeginUploadRequest>) -> Reply<v1::Upload> {
        let (caller, v1::BeginUploadRequest { key, name, total_bytes }) = open(request)?;
        upload(self.runtime.begin_upload(&caller, key, &name, total_bytes).await)
    }

    async fn put(&self, request: Request<v1::PutPieceRequest>) -> Reply<v1::Upload> {
        let (caller, v1::PutPieceRequest { attachment_id, index, data }) = open(request)?;
        upload(self.runtime.put_piece(&caller, parse(&attachment_id)?, index, data).await)
    }

    async fn finish(&self, request: Request<v1::FinishUploadRequest>) -> Reply<v1::Attachment> {
        let (caller, request) = open(request)?;
        let attachment = self.runtime.finish_upload(&caller, parse(&request.attachment_id)?).await;
        Ok(Response::new(wire::attachment(&attachment.map_err(wire::status)?)))
    }

    async fn read(&self, request: Request<v1::ReadAttachmentRequest>) -> Reply<v1::AttachmentContent> {
        let (caller, request) = open(request)?;
        let id = parse(&request.attachment_id)?;
        let variant = match request.variant() {
            v1::AttachmentVariant::Unspecified => Variant::Phone,
            v1::AttachmentVariant::Thumb => Variant::Thumb,
            v1::AttachmentVariant::Lens => Variant::Lens,
        };
        let attachment = Some(wire::attachment(&self.runtime.attachment(&caller, id).map_err(wire::status)?));
        let (media_type, data) =
            self.runtime.attachment_content(&caller, id, variant).await.map_err(wire::status)?;
        Ok(Response::new(v1::AttachmentContent { attachment, media_type: media_type.into(), data }))
    }
}

fn upload(state: Result<UploadState, Error>) -> Reply<v1::Upload> {
    let UploadState { id, total_bytes, received_bytes, next_piece, .. } = state.map_err(wire::status)?;
    Ok(Response::new(v1::Upload {
        attachment_id: id.to_string(),
        total_bytes,
        received_bytes,
        next_index: next_piece,
    }))
}
