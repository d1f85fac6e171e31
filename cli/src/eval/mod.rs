//! Plays a scenario in a home of its own, as any client would.

mod judge;
mod scenario;

use anyhow::Result;
use cos_proto::v1::{self, TurnState};

pub use self::{judge::Trace, scenario::Scenario};
use self::{judge::is_tool, scenario::Answer};
use crate::{
    attach,
    commands::ask::{Setting, submit},
    home::Home,
    hosting::Purpose,
    sample,
    session::Session,
    show::Out,
};

impl Scenario {
    pub async fn play(&self, home: &Home, out: Out, model: Option<&str>) -> Result<Trace> {
        self.files
            .iter()
            .try_for_each(|(path, text)| sample::write(&home.root().join(path), text.as_bytes()))?;
        let setting = Setting::with_model(model);
        Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            for text in &self.before {
                let turn = submit(session, text.clone(), Vec::new(), None, &setting).await?;
                session.client().turn(&turn.turn_id, true).await?;
            }
            let files = Vec::from_iter(self.attach.iter().map(|path| home.root().join(path)));
            let attachments = attach::upload_all(session, &files).await?;
            let id = submit(session, self.say.clone(), attachments, None, &setting).await?.turn_id;
            self.see_through(session, &id).await
        })
        .await
    }

    async fn see_through(&self, session: &Session, id: &str) -> Result<Trace> {
        let (client, mut approved) = (session.client(), Vec::new());
        loop {
            let (turn, gates) = (client.turn(id, true).await?, client.open_gates(id).await?);
            let is_expected =
                |gate: &&v1::Gate| self.expect.gate.as_ref().is_some_and(|it| is_tool(it, &gate.tool));
            let gate =
                gates.iter().find(is_expected).filter(|_| turn.state() == TurnState::Waiting && !turn.held);
            let Some((gate, answer)) = gate.zip(self.answer) else {
                return Ok(Trace { turn, gates, approved });
            };
            approved.extend((answer == Answer::Approve).then(|| gate.gate_id.clone()));
            let answer = if answer == Answer::Approve { v1::Answer::Approve } else { v1::Answer::Deny };
            let request = v1::AnswerGateRequest {
                gate_id: gate.gate_id.clone(),
                answer: answer.into(),
                ..Default::default()
            };
            client.gates().answer(request).await?;
        }
    }
}
