use cos_engine::{
    device::Report,
    endpoint::{Command, Endpoint},
    refusal::Error,
};

use super::Runtime;
use crate::{directory::Caller, presence::Device};

impl Runtime {
    pub async fn devices(&self, caller: &Caller) -> Result<Vec<Device>, Error> {
        Ok(self.settled(self.core.devices(&caller.author())?).await?)
    }

    /// An endpoint speaks only of itself.
    pub async fn report(&self, caller: &Caller, report: Report) -> Result<(), Error> {
        self.durably::<Endpoint>(caller.endpoint.clone(), Command::Report(report)).await
    }
}
