//! GitHub, through `gh`.
//!
//! Changes go through its commands, which know about merge queues. Reads are GraphQL of our own: its commands cannot
//! ask about many branches at once or about one exact commit, and do not show a place in the queue.

mod answers;

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::client::{Client, escape, next_page, nodes, optional, text};
use super::model::{Check, relevant};
use super::{Backend, Checks, Comment, Kind, Method, Pull, Run, Tip};
use answers::{COMMIT, PULL, WorkflowRun, current_checks, up_to_the_error};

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
                for mut node in nodes(&answer[alias]).iter().filter(|node| self.is_ours(branch, node)).cloned() {
                    // gh rewrites the control characters that a branch's name may have.
                    node["headRefName"] = json!(branch);
                    found.push(node);
                }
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

    fn enqueue(&self, pull: &Pull) -> Result<()> {
        let found = self.query(&format!("pullRequest(number: {}) {{ id }}", pull.number), &[])?;
        let input = json!({"pullRequestId": found["pullRequest"]["id"], "expectedHeadOid": pull.head});
        let mutation =
            "mutation($input: EnqueuePullRequestInput!) { enqueuePullRequest(input: $input) { clientMutationId } }";
        self.client.graphql(mutation, json!({"input": input})).map(drop)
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

    fn files_url(&self) -> Result<String> {
        // From a pull request's page, so that it works on any host.
        Ok("../blob".to_owned())
    }

    fn may_merge(&self, _: &Pull) -> Result<bool> {
        // An app's token has no permission to name, and is left to try.
        let answer = self.query("viewerPermission", &[])?;
        Ok(matches!(text(&answer["viewerPermission"]), "" | "ADMIN" | "MAINTAIN" | "WRITE"))
    }

    fn find(&self, branch: &str) -> Result<Option<Pull>> {
        let pulls: Result<Vec<Pull>> =
            self.list(&[branch], PULL, &[])?.iter().map(|node| answers::pull(&self.client, node)).collect();
        Ok(relevant(pulls?, |pull| pull.state))
    }

    fn pulls(&self, branches: &[&str]) -> Result<Vec<(Pull, Checks)>> {
        let with_checks = |node: &Value| {
            let pull = answers::pull(&self.client, node)?;
            let checks = Checks::of(&self.checks_in(&pull, node)?);
            Ok((pull, checks))
        };
        self.list(branches, &with_last_commit(PULL), &[FIRST_PAGE])?.iter().map(with_checks).collect()
    }

    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<u64> {
        // An organisation can own several forks, and the project too. gh has no way to say which one is meant.
        if let Some(fork) = self.fork(&self.client, branch) {
            let fork = self.query_in(fork, "isInOrganization nameWithOwner owner { login }", &[])?;
            if fork["isInOrganization"] == true {
                let head = format!("{}:{branch}", text(&fork["owner"]["login"]));
                let request = json!({
                    "head": head, "head_repo": fork["nameWithOwner"], "base": base, "title": title, "body": body,
                    "maintainer_can_modify": false,
                });
                return self.client.read(&self.client.send("POST", &self.endpoint("pulls"), &request)?["number"]);
            }
        }
        let owner = self.fork_owner(branch).map(|owner| format!("{owner}:")).unwrap_or_default();
        let (head, base, title) =
            (format!("--head={owner}{branch}"), format!("--base={base}"), format!("--title={title}"));
        let url = self.command(["pr", "create"], &[&head, &base, &title, "--body-file=-"], body)?;
        self.client.understood(url.rsplit('/').next().unwrap_or_default().parse())
    }

    fn view(&self, number: u64) -> Result<Pull> {
        answers::pull(
            &self.client,
            &self.query(&format!("pullRequest(number: {number}) {{ {PULL} }}"), &[])?["pullRequest"],
        )
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let fields = format!("pullRequest(number: {}) {{ {} }}", pull.number, with_last_commit(""));
        self.checks_in(pull, &self.query(&fields, &[FIRST_PAGE])?["pullRequest"])
    }

    fn job_log(&self, _: &Pull, job: u64, on_line: &mut dyn FnMut(&[u8])) -> Result<bool> {
        let endpoint = self.endpoint(&format!("actions/jobs/{job}/logs"));
        let on_line = &mut up_to_the_error(on_line);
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
        match self.command(["pr", "merge"], &[&pull.number.to_string(), method, &head], "") {
            // gh joins a queue by turning on auto-merge, which a repository with a queue need not allow.
            Err(error) if error.to_string().contains("Auto merge is not allowed") => self.enqueue(pull),
            other => other.map(drop),
        }
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.command(["pr", "comment"], &[&number.to_string(), "--body-file=-"], body).map(drop)
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let answer = self.command_json(["pr", "view"], &[&number.to_string(), "--json=comments,reviews"])?;
        let lists = ["comments", "reviews"].into_iter().filter_map(|list| answer[list].as_array());
        // A pending review is a draft of our own.
        let is_said = |remark: &&Value| !text(&remark["body"]).is_empty() && remark["state"] != "PENDING";
        let mut remarks: Vec<&Value> = lists.flatten().filter(is_said).collect();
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

    fn workflow_runs(&self, workflow: &str, on: Option<Tip>) -> Result<Vec<Run>> {
        // An older gh cannot ask for one commit.
        let (workflow, branch) = (format!("--workflow={workflow}"), on.map(|tip| format!("--branch={}", tip.branch)));
        let mut args = vec![&*workflow, "--limit=100", "--json=databaseId,headBranch,headSha,conclusion,url"];
        args.extend(branch.as_deref());
        let runs: Vec<WorkflowRun> = self.client.read(&self.command_json(["run", "list"], &args)?)?;
        Ok(runs.into_iter().map(Run::from).collect())
    }

    fn run(&self, id: u64) -> Result<Option<Run>> {
        Ok(optional(self.client.get::<WorkflowRun>(&self.endpoint(&format!("actions/runs/{id}"))))?.map(Run::from))
    }

    fn start_workflow(&self, workflow: &str, branch: &str) -> Result<()> {
        self.command(["workflow", "run"], &[&format!("--ref={branch}"), "--", workflow], "").map(drop)
    }
}
