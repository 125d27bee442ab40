//! Which refs are due.

use anyhow::Result;

use super::copies::Copies;
use super::landings::Landings;
use super::{Item, Kind, Limits, Plan, overdue};
use crate::git::Oid;
use crate::store::{Keepsake, Local, Timestamp, Tombstone};

fn item(kind: Kind, name: &str, timestamp: Timestamp, reason: String) -> Item {
    Item { kind, id: name.rsplit('/').next().unwrap_or(name).to_owned(), name: name.to_owned(), timestamp, reason }
}

fn kind_of(keepsake: &Keepsake) -> Kind {
    match keepsake.kind {
        Local::Checkpoints => Kind::Checkpoint,
        Local::Attempts => Kind::Attempt,
        _ => Kind::Backup,
    }
}

/// For each keepsake, newest first, why it is due by its age or by their number, if it is.
fn reasons(limits: &Limits, keepsakes: &[Keepsake], is_at_hand: impl Fn(&Oid) -> bool) -> Vec<Option<String>> {
    let (mut reasons, mut newer_checkpoints) = (Vec::new(), 0);
    for keepsake in keepsakes {
        let kind = kind_of(keepsake);
        let is_counted = kind == Kind::Checkpoint && keepsake.saved.as_ref().is_some_and(|it| it.about.automatic);
        let is_surplus = is_counted && newer_checkpoints >= limits.most_checkpoints && !is_at_hand(&keepsake.tip);
        newer_checkpoints += usize::from(is_counted);
        let period = match kind {
            Kind::Checkpoint => limits.checkpoints,
            Kind::Attempt => limits.attempts,
            _ => limits.backups,
        };
        let surplus = || is_surplus.then(|| format!("not among the newest {}", limits.most_checkpoints));
        reasons.push(overdue(keepsake.made, period).or_else(surplus));
    }
    reasons
}

/// The refs to delete, each with the tip that it was judged at.
pub(super) fn due(plan: &mut Plan) -> Result<Vec<(String, Oid)>> {
    let (context, store) = (plan.context, plan.context.store());
    let (mut landings, mut refs) = (Landings::new(store)?, Vec::new());
    for (name, tip, made) in store.idle_pointers(|feature| landings.has_landed(feature))? {
        if let Some(reason) = overdue(made, plan.limits.checkpoints) {
            plan.judge(item(Kind::Pointer, &name, made, reason), None);
            refs.push((name, tip));
        }
    }

    // Listed first, so that a checkpoint is never seen without the journal that it came with.
    let keepsakes = store.keepsakes()?;
    let in_use = store.pointed_at_by(&[Local::Running, Local::Restoring])?;
    let at_hand = store.pointed_at_by(&[Local::Latest, Local::Undo])?;
    let reasons = reasons(&plan.limits, &keepsakes, |tip| at_hand.contains(tip));
    for (keepsake, reason) in keepsakes.iter().zip(&reasons) {
        if let Some(saved) = keepsake.saved.as_ref().filter(|_| reason.is_some() || keepsake.kind == Local::Checkpoints)
        {
            landings.read_for(store, saved)?;
        }
    }

    let history = context.repo.commits_in_history()?;
    landings.confirm(|commit| history.contains(&commit));
    let mut copies = Copies::new(context, history)?;
    copies.add_commits(&landings.heads());
    // Backups first: what goes once its feature has landed must not be the reason why one of them went.
    let (mut backups, others): (Vec<_>, Vec<_>) =
        keepsakes.iter().zip(reasons).partition(|(keepsake, _)| kind_of(keepsake) == Kind::Backup);
    // Of those that hold the same work the first stays, so that has to be the one which `undo` or a name brings back.
    backups.sort_by_key(|(keepsake, _)| (keepsake.kind != Local::Cleared, keepsake.kind != Local::Worktrees));
    for group in [backups, others] {
        let mut candidates = Vec::new();
        for (keepsake, reason) in group {
            let landing = keepsake.saved.as_ref().and_then(|saved| landings.after(saved));
            let has_served = landing.is_some() && keepsake.kind == Local::Checkpoints;
            match has_served.then(|| "its feature has landed".to_owned()).or(reason) {
                Some(reason) if !in_use.contains(&keepsake.tip) => candidates.push((keepsake, landing, reason)),
                _ => copies.add(keepsake),
            }
        }
        for (keepsake, landing, reason) in candidates {
            let only_copy = copies.only_in(keepsake, landing).unwrap_or(Some("files that cannot be read".to_owned()));
            match plan.judge(item(kind_of(keepsake), &keepsake.name, keepsake.made, reason), only_copy) {
                true => refs.push((keepsake.name.clone(), keepsake.tip)),
                false => copies.add(keepsake),
            }
        }
    }
    Ok(refs)
}

pub(super) fn tombstones(plan: &mut Plan) -> Result<Vec<Tombstone>> {
    let mut all = plan.context.store().tombstones()?;
    all.retain(|tombstone| {
        let reason = overdue(tombstone.made, plan.limits.tombstones);
        reason.is_some_and(|reason| plan.judge(item(Kind::Tombstone, &tombstone.name, tombstone.made, reason), None))
    });
    Ok(all)
}
