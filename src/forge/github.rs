//! GitHub, through `gh`.
//!
//! Changes go through its commands, which know about merge queues. Reads are GraphQL of our own: its commands cannot
//! ask about many branches at once or about one exact commit, and do not show a place in the queue.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, escape, next_page, nodes, optional, text};
use super::model::{Check, Outcome, relevant};
use super::{Backend, Checks, Comment, Kind, Mergeable, Method, Pull, PullState, Review, Run};

pub(super) const KIND: Kind = Kind {
    id: "github",
    name: "GitHub",
    program: "gh",
    public_host: "github.com",
    host_variable: "GH_HOST",
    repo_variable: "GH_REPO",
    quiet: &[("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_DEBUG", "0")],
    host_option: None,
    folder_variable: None,
    connect: |client| Box::new(GitHub { client }),
};

/// GitHub times out on a query that asks for the checks of many more.
const BRANCHES_PER_QUERY: usize = 25;

const PULL: &str = "number url state isDraft headRefName baseRefName headRefOid isCrossRepository mergeCommit { oid }
    headRepositoryOwner { login } mergeable mergeStateStatus reviewDecision isInMergeQueue autoMergeRequest { enabledAt }
    latestOpinionatedReviews(first: 20, writersOnly: true) { nodes { state } }";

const COMMIT: &str = "oid statusCheckRollup { contexts(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes {
      ... on StatusContext { name: context state targetUrl }
      ... on CheckRun {
        name databaseId conclusion detailsUrl
        checkSuite { workflowRun { databaseId event workflow { name } } }
      }
    } } }";

struct GitHub {
    client: Client,
}

impl GitHub {
    /// Selects `fields` of the repository. Each variable is given with its GraphQL type.
    fn query(&self, fields: &str, variables: &[(&str, &str, Value)]) -> Result<Value> {
        self.query_in(&self.client.place.path, fields, variables)
    }

    fn query_in(&self, path: &str, fields: &str, variables: &[(&str, &str, Value)]) -> Result<Value> {
        let (owner, name) = path.split_once('/').unwrap_or_default();
        let (mut declared, mut values) = (String::new(), json!({"owner": owner, "name": name}));
        for (variable, kind, value) in variables {
            declared += &format!(", ${variable}: {kind}");
            values[*variable] = value.clone();
        }
        let query = format!(
            "query($owner: String!, $name: String!{declared}) {{ repository(owner: $owner, name: $name) {{ {fields} }} }}"
        );
        Ok(self.client.graphql(&query, values)?["repository"].clone())
    }

    /// The pull requests of these branches, as `fields`. Where forks fill a branch's page, the next one is read too.
    fn list(&self, branches: &[&str], fields: &str, shared: &[(&str, &str, Value)]) -> Result<Vec<Value>> {
        let mut wanted: Vec<(&str, Value)> = branches.iter().map(|branch| (*branch, Value::Null)).collect();
        let mut found = Vec::new();
        while !wanted.is_empty() {
            let batch = wanted.split_off(wanted.len().saturating_sub(BRANCHES_PER_QUERY));
            let names: Vec<_> = (0..batch.len()).map(|index| (format!("b{index}"), format!("c{index}"))).collect();
            let (mut selection, mut variables) = (String::new(), shared.to_vec());
            for ((branch, cursor), (b, c)) in batch.iter().zip(&names) {
                selection += &format!(
                    "{b}: pullRequests(headRefName: ${b}, after: ${c}, first: 20,
                       orderBy: {{field: CREATED_AT, direction: DESC}})
                     {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {fields} }} }} "
                );
                variables.extend([(b.as_str(), "String!", json!(branch)), (c.as_str(), "String", cursor.clone())]);
            }
            let answer = self.query(&selection, &variables)?;
            for ((branch, _), (alias, _)) in batch.iter().zip(&names) {
                let before = found.len();
                found.extend(nodes(&answer[alias]).iter().filter(|node| self.is_ours(branch, node)).cloned());
                wanted.extend(next_page(&answer[alias]).filter(|_| found.len() == before).map(|next| (*branch, next)));
            }
        }
        Ok(found)
    }

    fn fork_owner(&self, branch: &str) -> Option<&str> {
        self.fork(&self.client, branch)?.split('/').next()
    }

    fn is_ours(&self, branch: &str, node: &Value) -> bool {
        let owner = self.fork_owner(branch);
        node["isCrossRepository"] == owner.is_some()
            && owner.is_none_or(|owner| owner.eq_ignore_ascii_case(text(&node["headRepositoryOwner"]["login"])))
    }

    fn pull(&self, node: &Value) -> Result<Pull> {
        let string = |name: &str| self.client.read::<String>(&node[name]);
        let state = match text(&node["state"]) {
            "MERGED" => PullState::Merged,
            "CLOSED" => PullState::Closed,
            _ => PullState::Open,
        };
        let in_queue = node["isInMergeQueue"] == true || node["autoMergeRequest"].is_object();
        Ok(Pull {
            number: self.client.read(&node["number"])?,
            url: string("url")?,
            state,
            draft: node["isDraft"] == true,
            branch: string("headRefName")?,
            base: string("baseRefName")?,
            head: string("headRefOid")?,
            merge_commit: node["mergeCommit"]["oid"].as_str().map(str::to_owned),
            mergeable: mergeable(node),
            review: review(node),
            queued: state == PullState::Open && in_queue,
        })
    }

    /// The checks of `pull.head`. What `node` holds of them is used, and the rest is asked for.
    fn checks_in(&self, pull: &Pull, node: &Value) -> Result<Vec<Check>> {
        let page = |after: Value| {
            let fields = format!("object(oid: $oid) {{ ... on Commit {{ {COMMIT} }} }}");
            let answer =
                self.query(&fields, &[("oid", "GitObjectID!", json!(pull.head)), ("after", "String", after)])?;
            anyhow::Ok(answer["object"].clone())
        };
        let last = &node["commits"]["nodes"][0]["commit"];
        let mut commit = if last["oid"] == *pull.head { last.clone() } else { page(Value::Null)? };
        let mut contexts = Vec::new();
        loop {
            let connection = &commit["statusCheckRollup"]["contexts"];
            contexts.extend_from_slice(nodes(connection));
            match next_page(connection) {
                Some(after) => commit = page(after)?,
                None => return Ok(current_checks(&contexts)),
            }
        }
    }

    /// Runs a command such as `pr merge` on our repository.
    fn command(&self, name: [&str; 2], args: &[&str], stdin: &str) -> Result<String> {
        let repo = format!("--repo={}/{}", self.client.place.host, self.client.place.path);
        self.client.output(&[&name[..], &[&repo], args].concat(), stdin.as_bytes())
    }

    fn command_json(&self, name: [&str; 2], args: &[&str]) -> Result<Value> {
        self.client.understood(serde_json::from_str(&self.command(name, args, "")?))
    }

    fn endpoint(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.client.place.path)
    }

    /// A comment's `authorAssociation` cannot tell: members and collaborators may have read access only.
    fn can_write(&self, login: &str) -> Result<bool> {
        let answer = optional(self.client.get(&self.endpoint(&format!("collaborators/{}/permission", escape(login)))))?;
        Ok(answer.is_some_and(|answer: Value| matches!(text(&answer["permission"]), "admin" | "maintain" | "write")))
    }
}

fn with_last_commit(fields: &str) -> String {
    format!("{fields} commits(last: 1) {{ nodes {{ commit {{ {COMMIT} }} }} }}")
}

const FIRST_PAGE: (&str, &str, Value) = ("after", "String", Value::Null);

impl Backend for GitHub {
    fn preflight(&self) -> Result<()> {
        // `gh auth status` fails alike for a bad login and for a lost connection.
        self.query("id", &[]).map(drop)
    }

    fn is_fork(&self, path: &str) -> Result<bool> {
        Ok(self.query_in(path, "isFork", &[])?["isFork"] == true)
    }

    fn may_merge(&self, _: &Pull) -> Result<bool> {
        // An app's token has no permission to name, and is left to try.
        let answer = self.query("viewerPermission", &[])?;
        Ok(matches!(text(&answer["viewerPermission"]), "" | "ADMIN" | "MAINTAIN" | "WRITE"))
    }

    fn find(&self, branch: &str) -> Result<Option<Pull>> {
        let pulls: Result<Vec<Pull>> = self.list(&[branch], PULL, &[])?.iter().map(|node| self.pull(node)).collect();
        Ok(relevant(pulls?, |pull| pull.state))
    }

    fn pulls(&self, branches: &[&str]) -> Result<Vec<(Pull, Checks)>> {
        let with_checks = |node: &Value| {
            let pull = self.pull(node)?;
            let checks = Checks::of(&self.checks_in(&pull, node)?);
            Ok((pull, checks))
        };
        self.list(branches, &with_last_commit(PULL), &[FIRST_PAGE])?.iter().map(with_checks).collect()
    }

    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<u64> {
        let owner = self.fork_owner(branch).map(|owner| format!("{owner}:")).unwrap_or_default();
        let (head, base, title) =
            (format!("--head={owner}{branch}"), format!("--base={base}"), format!("--title={title}"));
        let url = self.command(["pr", "create"], &[&head, &base, &title, "--body-file=-"], body)?;
        self.client.understood(url.rsplit('/').next().unwrap_or_default().parse())
    }

    fn view(&self, number: u64) -> Result<Pull> {
        self.pull(&self.query(&format!("pullRequest(number: {number}) {{ {PULL} }}"), &[])?["pullRequest"])
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let fields = format!("pullRequest(number: {}) {{ {} }}", pull.number, with_last_commit(""));
        self.checks_in(pull, &self.query(&fields, &[FIRST_PAGE])?["pullRequest"])
    }

    fn job_log(&self, _: &Pull, job: u64, on_line: &mut dyn FnMut(&[u8])) -> Result<bool> {
        let endpoint = self.endpoint(&format!("actions/jobs/{job}/logs"));
        // A recent gh prints a coloured log only with this flag, and an older one does not know it.
        let read = match self.client.stream(&["api", &endpoint, "--allow-escape-sequences"], &[], on_line) {
            Err(error) if error.to_string().contains("unknown flag") => {
                self.client.stream(&["api", &endpoint], &[], on_line)
            }
            other => other,
        };
        Ok(optional(read)?.is_some())
    }

    fn merge(&self, pull: &Pull, method: Method) -> Result<()> {
        let method = match method {
            Method::Squash => "--squash",
            Method::Merge => "--merge",
            Method::Rebase => "--rebase",
        };
        let head = format!("--match-head-commit={}", pull.head);
        self.command(["pr", "merge"], &[&pull.number.to_string(), method, &head], "").map(drop)
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.command(["pr", "comment"], &[&number.to_string(), "--body-file=-"], body).map(drop)
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let answer = self.command_json(["pr", "view"], &[&number.to_string(), "--json=comments,reviews"])?;
        let lists = ["comments", "reviews"].into_iter().filter_map(|list| answer[list].as_array());
        let mut remarks: Vec<&Value> = lists.flatten().filter(|remark| !text(&remark["body"]).is_empty()).collect();
        remarks.sort_by_key(|remark| remark["createdAt"].as_str().or(remark["submittedAt"].as_str()));
        let ours = remarks.iter().filter(|remark| remark["viewerDidAuthor"] == true);
        // A deleted account has no login.
        let mut trust: HashMap<&str, bool> =
            ours.map(|remark| (text(&remark["author"]["login"]), true)).chain([("", false)]).collect();
        let mut comments = Vec::new();
        for remark in remarks {
            let author = text(&remark["author"]["login"]);
            let trusted = trust.get(author).map_or_else(|| self.can_write(author), |known| Ok(*known))?;
            trust.insert(author, trusted);
            comments.push(Comment { author: author.to_owned(), trusted, body: text(&remark["body"]).to_owned() });
        }
        Ok(comments)
    }

    fn workflow_runs(&self, workflow: &str) -> Result<Vec<Run>> {
        let fields = "--json=databaseId,headBranch,headSha,conclusion,url";
        let runs = self.command_json(["run", "list"], &[&format!("--workflow={workflow}"), "--limit=100", fields])?;
        self.client
            .read::<Vec<Value>>(&runs)?
            .iter()
            .map(|run| Ok(self.client.read::<WorkflowRun>(run)?.into()))
            .collect()
    }

    fn run(&self, id: u64) -> Result<Option<Run>> {
        Ok(optional(self.client.get::<WorkflowRun>(&self.endpoint(&format!("actions/runs/{id}"))))?.map(Run::from))
    }

    fn start_workflow(&self, workflow: &str, branch: &str) -> Result<()> {
        self.command(["workflow", "run"], &[&format!("--ref={branch}"), "--", workflow], "").map(drop)
    }
}

/// A run as REST gives it, or as `gh run list` does.
#[derive(Deserialize)]
struct WorkflowRun {
    #[serde(alias = "databaseId")]
    id: u64,
    #[serde(alias = "headBranch")]
    head_branch: Option<String>,
    #[serde(alias = "headSha")]
    head_sha: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    url: Option<String>,
}

impl From<WorkflowRun> for Run {
    fn from(run: WorkflowRun) -> Run {
        Run {
            id: run.id,
            branch: run.head_branch.unwrap_or_default(),
            head: run.head_sha,
            state: outcome(&run.conclusion.unwrap_or_default()).into(),
            url: run.html_url.or(run.url).unwrap_or_default(),
        }
    }
}

fn mergeable(node: &Value) -> Mergeable {
    match (text(&node["mergeable"]), text(&node["mergeStateStatus"])) {
        ("CONFLICTING", _) | (_, "DIRTY") => Mergeable::Conflicting,
        ("UNKNOWN", _) | (_, "UNKNOWN") => Mergeable::Unknown,
        (_, "BEHIND") => Mergeable::Behind,
        (_, "CLEAN" | "UNSTABLE" | "HAS_HOOKS") => Mergeable::Yes,
        _ => Mergeable::Blocked,
    }
}

fn review(node: &Value) -> Review {
    // Where no rule requires a review there is no decision, but a writer's objection still counts.
    let given = |state| nodes(&node["latestOpinionatedReviews"]).iter().any(|review| review["state"] == state);
    match text(&node["reviewDecision"]) {
        "APPROVED" => Review::Approved,
        "REVIEW_REQUIRED" => Review::Awaited,
        "CHANGES_REQUESTED" => Review::ChangesRequested,
        _ if given("CHANGES_REQUESTED") => Review::ChangesRequested,
        _ if given("APPROVED") => Review::Approved,
        _ => Review::NotRequired,
    }
}

/// From the conclusion of a check or a run, which is empty until it ends, or from the state of a commit status.
fn outcome(conclusion: &str) -> Outcome {
    match conclusion.to_ascii_lowercase().as_str() {
        "" | "pending" | "expected" => Outcome::Pending,
        "success" | "neutral" => Outcome::Passed,
        "skipped" => Outcome::Skipped,
        "cancelled" => Outcome::Cancelled,
        _ => Outcome::Failed,
    }
}

/// The rollup keeps a run that a later one of the same workflow replaced, often as cancelled. Those are left out.
fn current_checks(contexts: &[Value]) -> Vec<Check> {
    fn run_of(context: &Value) -> ([&str; 3], Option<u64>) {
        let run = &context["checkSuite"]["workflowRun"];
        ([&context["name"], &run["workflow"]["name"], &run["event"]].map(text), run["databaseId"].as_u64())
    }
    let mut latest = HashMap::<_, Option<u64>>::new();
    for (job, run) in contexts.iter().map(run_of) {
        latest.entry(job).and_modify(|known| *known = run.max(*known)).or_insert(run);
    }
    let current = contexts.iter().filter(|context| {
        let (job, run) = run_of(context);
        latest[&job] == run
    });
    let check = |context: &Value| Check {
        name: text(&context["name"]).to_owned(),
        outcome: outcome(context["state"].as_str().unwrap_or(text(&context["conclusion"]))),
        job: context["databaseId"].as_u64(),
        url: context["detailsUrl"].as_str().unwrap_or(text(&context["targetUrl"])).to_owned(),
    };
    current.map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_run_replaces_only_the_same_job_of_the_same_workflow() {
        let job = |workflow: &str, run: u64, conclusion: &str| {
            let run = json!({"databaseId": run, "event": "push", "workflow": {"name": workflow}});
            json!({"name": "build", "conclusion": conclusion, "checkSuite": {"workflowRun": run}})
        };
        let status = |state: &str| json!({"name": "deploy", "state": state});
        for (contexts, expected) in [
            ([job("CI", 2, "SUCCESS"), job("CI", 1, "CANCELLED")], Checks::Passed),
            ([job("CI", 1, "FAILURE"), job("Docs", 2, "SUCCESS")], Checks::Failed(vec!["build".into()])),
            ([job("CI", 1, "SUCCESS"), job("CI", 1, "TIMED_OUT")], Checks::Failed(vec!["build".into()])),
            ([job("CI", 1, "SUCCESS"), status("PENDING")], Checks::Pending(vec!["deploy".into()])),
            ([job("CI", 1, ""), status("ERROR")], Checks::Failed(vec!["deploy".into()])),
        ] {
            assert_eq!(Checks::of(&current_checks(&contexts)), expected, "{contexts:?}");
        }
    }

    #[test]
    fn an_objection_counts_where_no_review_is_required() {
        let reviews = json!({"nodes": [{"state": "APPROVED"}, {"state": "CHANGES_REQUESTED"}]});
        let node = json!({"reviewDecision": null, "latestOpinionatedReviews": reviews});
        assert_eq!(review(&node), Review::ChangesRequested);
    }
}
