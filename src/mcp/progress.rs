//! Tells a client that asked for it what a long call is doing.

use std::convert::Infallible;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};

/// A gate may print thousands of lines a second. Only the latest is sent, and at most this often.
const SHORTEST_GAP: Duration = Duration::from_millis(500);
/// A silent gate is reported this often all the same, since clients give up on a silent call.
const LONGEST_GAP: Duration = Duration::from_secs(5);

/// Goes on until it is dropped, so nothing is sent after the call's result.
pub async fn report(context: &RequestContext<RoleServer>, mut activity: Receiver<String>) -> Infallible {
    if let Some(token) = context.meta.get_progress_token() {
        for count in 1u32.. {
            if let Ok(Err(_)) = timeout(LONGEST_GAP - SHORTEST_GAP, activity.changed()).await {
                break;
            }
            let mut notification = ProgressNotificationParam::new(token.clone(), count.into());
            notification.message = Some(activity.borrow_and_update().clone()).filter(|text| !text.is_empty());
            // A client that has gone is noticed by the server's own loop.
            let _ = context.peer.notify_progress(notification).await;
            sleep(SHORTEST_GAP).await;
        }
    }
    std::future::pending().await
}
