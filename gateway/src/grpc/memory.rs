use cos_engine::{
    ports::memory::{self, Address, Hit, NewTask, Overview, Person, Query, Skill, Task, TaskQuery},
    refusal::Refusal,
};
use cos_proto::v1::{self, memory_server::Memory};
use tonic::{Request, Response};

use super::{Grpc, Reply, open};
use crate::wire;

#[tonic::async_trait]
impl Memory for Grpc {
    async fn search(&self, request: Request<v1::SearchRequest>) -> Reply<v1::SearchResponse> {
        self.ask(request, |memory, asked| {
            let found = memory.search(&Query {
                words: Some(asked.query),
                kind: Some(asked.r#type),
                other_than: Vec::new(),
                tag: Some(asked.tag),
                category: Some(asked.category),
                status: Some(asked.status),
                since: Some(asked.since),
                until: Some(asked.until),
                limit: (asked.limit > 0).then_some(asked.limit as usize),
                keywords_only: asked.keywords_only,
            })?;
            let (total, unreadable) = (found.total as u32, found.unreadable as u32);
            Ok(v1::SearchResponse { hits: each(found.hits, hit), total, fused: found.is_fused, unreadable })
        })
        .await
    }

    async fn get_note(&self, request: Request<v1::GetNoteRequest>) -> Reply<v1::Note> {
        self.ask(request, |memory, asked| {
            let memory::Note { about, text, links, backlinks, dangling } = memory.note(&asked.name)?;
            Ok(v1::Note {
                about: Some(hit(about)),
                text,
                links: each(links, hit),
                backlinks: each(backlinks, hit),
                dangling,
            })
        })
        .await
    }

    async fn list_tasks(&self, request: Request<v1::ListTasksRequest>) -> Reply<v1::ListTasksResponse> {
        self.ask(request, |memory, v1::ListTasksRequest { kind, status, due_by }| {
            let query = TaskQuery { kind: Some(kind), status: Some(status), due_by: Some(due_by) };
            Ok(v1::ListTasksResponse { tasks: each(memory.tasks(&query)?, task) })
        })
        .await
    }

    async fn add_task(&self, request: Request<v1::AddTaskRequest>) -> Reply<v1::Task> {
        self.ask(request, |memory, v1::AddTaskRequest { text, due, waiting_on, path }| {
            let new = NewTask {
                text,
                due: Some(due),
                waiting_on: Some(waiting_on),
                path: Some(path),
                tainted: false,
            };
            memory.add_task(&new).map(task)
        })
        .await
    }

    async fn finish_task(&self, request: Request<v1::FinishTaskRequest>) -> Reply<v1::Task> {
        self.ask(request, |memory, asked| {
            memory
                .finish_task(&asked.words, Some(asked.source.as_str()).filter(|it| !it.is_empty()))
                .map(|ticked| v1::Task { already_done: ticked.was_done, ..task(ticked.task) })
        })
        .await
    }

    async fn find_people(&self, request: Request<v1::FindPeopleRequest>) -> Reply<v1::FindPeopleResponse> {
        self.ask(request, |memory, asked| {
            Ok(v1::FindPeopleResponse { people: each(memory.people(&asked.name)?, person) })
        })
        .await
    }

    async fn list_skills(&self, request: Request<v1::ListSkillsRequest>) -> Reply<v1::ListSkillsResponse> {
        let skill = |Skill { name, description, .. }| v1::Skill { name, description };
        self.ask(request, move |memory, _| {
            Ok(v1::ListSkillsResponse { skills: each(memory.skills(), skill) })
        })
        .await
    }

    async fn get_overview(&self, request: Request<v1::GetOverviewRequest>) -> Reply<v1::MemoryOverview> {
        self.ask(request, |memory, _| Ok(overview(memory.overview()))).await
    }

    async fn index(&self, request: Request<v1::IndexRequest>) -> Reply<v1::MemoryOverview> {
        self.ask(request, |memory, _| memory.index().map(overview)).await
    }
}

impl Grpc {
    async fn ask<Q: Send + 'static, A: Send + 'static>(
        &self,
        request: Request<Q>,
        answer: impl FnOnce(&dyn memory::Memory, Q) -> Result<A, Refusal> + Send + 'static,
    ) -> Reply<A> {
        let (caller, asked) = open(request)?;
        self.runtime
            .memory(&caller, |memory| answer(memory, asked))
            .await
            .map(Response::new)
            .map_err(wire::status)
    }
}

fn each<T, W>(items: Vec<T>, wire: impl Fn(T) -> W) -> Vec<W> {
    items.into_iter().map(wire).collect()
}

fn hit(hit: Hit) -> v1::Hit {
    let Hit {
        source,
        title,
        kind,
        date,
        category,
        status,
        tags,
        snippet,
        keyword_score,
        semantic_score,
        tainted,
        ..
    } = hit;
    v1::Hit {
        source,
        title,
        r#type: kind,
        date,
        category,
        status,
        tags,
        snippet,
        keyword_score,
        semantic_score,
        tainted,
    }
}

fn task(Task { text, is_done, due, waiting_on, source, line, tainted }: Task) -> v1::Task {
    v1::Task {
        text,
        done: is_done,
        due: due.unwrap_or_default(),
        waiting_on,
        source,
        line: line as u32,
        already_done: false,
        tainted,
    }
}

fn person(Person { name, aliases, organisation, phones, emails, sources, tainted }: Person) -> v1::Person {
    let [phones, emails] =
        [phones, emails].map(|it| each(it, |Address { value, label }| v1::person::Address { value, label }));
    v1::Person { name, aliases, organisation, phones, emails, sources, tainted }
}

fn overview(overview: Overview) -> v1::MemoryOverview {
    v1::MemoryOverview {
        notes_by_type: overview.kinds.into_iter().map(|(kind, count)| (kind, count as u32)).collect(),
        indexed: overview.indexed as u32,
        embedded: overview.embedded as u32,
        files_read: overview.files_read as u32,
        embedder: overview.embedder.unwrap_or_default(),
        embedder_fetched: overview.is_embedder_fetched,
        downloaded_bytes: overview.download.map_or(0, |download| download.done_bytes),
        download_bytes: overview.download.map_or(0, |download| download.total_bytes),
        problems: overview.problems,
    }
}
