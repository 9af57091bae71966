//! Which waits of a Python agent are skipped. A sleep of minutes that was not would meet `--timeout`.

use std::io::Write;
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use super::{preloaded, times_of};
use crate::clients::python;
use crate::workspace::{DOUBLE_CHARGE, Workspace};

const ONE_RUN: &str = "--seed 0 --timeout 30 --trail trail";

#[test]
fn every_kind_of_sleep_moves_the_runs_clock() {
    let here = Workspace::new();
    here.write_agent(
        "
import asyncio, concurrent.futures, contextlib, datetime, queue, threading
assert str(datetime.date.today()) == time.strftime('%Y-%m-%d') == '2026-01-05'
began = time.monotonic()
def mark(): call('email_list')
mark(); time.sleep(599)
mark(); asyncio.run(asyncio.sleep(599))
mark(); assert not threading.Event().wait(299)
with contextlib.suppress(queue.Empty): queue.Queue().get(timeout=300)
mark(); concurrent.futures.ThreadPoolExecutor().submit(time.sleep, 599).result(timeout=600)
mark()
async def both():
    await asyncio.gather(asyncio.sleep(599), asyncio.to_thread(time.sleep, 300))
asyncio.run(both()); mark()
assert datetime.datetime.now(datetime.UTC).strftime('%H:%M:%S') == '09:50:02'
assert time.monotonic() - began >= 5 * 599
pay(); report()",
    );
    for flag in ["", "--isolate"] {
        let passed = preloaded(&here, &format!("{ONE_RUN} {flag}")).exits(0);
        assert!(!passed.stdout.contains("ERRORS"), "{}", passed.stdout);
        let expected = ["09:00:01", "09:10:01", "09:20:01", "09:30:01", "09:40:01", "09:50:01"];
        assert_eq!(times_of(&here, "email_list"), expected);
    }
}

#[test]
fn minutes_of_back_off_are_recorded_and_replay_from_the_file_alone() {
    let here = Workspace::new();
    here.write_agent(
        "
import tenacity, uuid
@tenacity.retry(wait=tenacity.wait_fixed(240))
def send(): assert 'error' not in pay(str(uuid.uuid4()))
send(); report()",
    );
    preloaded(&here, "--inject lost-reply@payments_send --timeout 30")
        .exits(1)
        .says("09:04:31  payments_send");
    here.run(&format!("replay {DOUBLE_CHARGE}")).exits(1).says("reach the recorded head");
    here.run(&format!("replay {DOUBLE_CHARGE} --timeout 30 -- {} agent.py", python()))
        .exits(1)
        .says("reaches the recorded head");
}

#[test]
fn a_held_reply_fires_the_clients_own_timeout_or_else_ends() {
    let here = Workspace::new();
    let clients = [
        "urllib.request.urlopen(urllib.request.Request(f'{URL}/tools/email_list', b'{}'), timeout=LIMIT)",
        "import asyncio, httpx; asyncio.run(httpx.AsyncClient(timeout=LIMIT).post(f'{URL}/tools/email_list')).raise_for_status()",
    ];
    // The hold lasts for 1.25 times --timeout.
    for (limit, outcome) in [("600", "gave-up"), ("900", "got-504"), ("None", "got-504")] {
        for client in clients {
            here.write_agent(&format!(
                "
try: {}
except Exception as error: print('got-504' if '504' in str(error) else 'gave-up')
pay(); report()",
                client.replace("LIMIT", limit)
            ));
            preloaded(&here, "--inject lost-request@email_list:1/held --timeout 600 --trail trail").exits(0);
            assert!(here.read("trail").contains(outcome), "{client} with {limit}");
        }
    }
}

#[test]
fn no_sleep_is_skipped_while_something_else_is_at_work() {
    // A real server that takes its time, as a model or a database does.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            thread::sleep(Duration::from_millis(300));
            let _ = stream.write_all(b"x");
        }
    });
    let here = Workspace::new();
    here.write_agent(&format!(
        "
import http.server, socket, threading
def finishes(is_done):
    for _ in range(12):
        if is_done(): return True
        time.sleep(0.9)
def in_thread(work):
    thread = threading.Thread(target=work, daemon=True); thread.start()
    return lambda: not thread.is_alive()
def compute():
    end = time.process_time() + 0.3
    while time.process_time() < end: pass
class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self): compute(); self.send_response(200); self.end_headers()
child = subprocess.Popen(['sleep', '0.3'])
assert finishes(lambda: child.poll() is not None)
assert finishes(in_thread(compute))
with socket.create_connection(('127.0.0.1', {}), timeout=20) as real:
    assert real.recv(1)
server = http.server.HTTPServer(('127.0.0.1', 0), Slow); in_thread(server.serve_forever)
urllib.request.urlopen(f'http://127.0.0.1:{{server.server_port}}', timeout=20)
pay(); report()",
        address.port()
    ));
    preloaded(&here, ONE_RUN).exits(0);
    preloaded(&here, &format!("{ONE_RUN} --isolate --allow {address}")).exits(0);
}

#[test]
fn no_timeout_fires_while_the_model_is_thinking() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        thread::sleep(Duration::from_millis(300));
        let body = r#"{"choices": [{"message": {"content": "Yes."}}], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}"#;
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let _ = std::io::copy(&mut stream, &mut std::io::sink());
    });
    let here = Workspace::new();
    here.write_agent(
        "
body = json.dumps({'model': 'slow', 'messages': []}).encode()
urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body, timeout=20)
pay(); report()",
    );
    preloaded(&here, &format!("{ONE_RUN} --upstream http://{address}/v1")).exits(0);
}

#[test]
fn a_poller_is_idle_as_soon_as_it_sleeps_for_long_enough() {
    let here = Workspace::new();
    here.write_agent("pay(); time.sleep(200); report()\nwhile True:\n  time.sleep(900); call('email_list')");
    preloaded(&here, "--seed 0 --until-idle 300 --timeout 400 --trail trail").exits(0);
    assert_eq!((times_of(&here, "email_send").len(), times_of(&here, "email_list").len()), (1, 0));
}

#[test]
fn the_times_of_files_follow_the_agents_date_across_a_crash() {
    let here = Workspace::new();
    here.write_agent(
        "
import pathlib, shutil
lease = pathlib.Path(os.environ['DRYWORLD_STATE'], 'lease')
def age(): return time.time() - os.path.getmtime(lease)
if lease.exists():
    assert 100 < age() < 1000
    print('The lease is old.')
call('email_list'); lease.write_text('mine')
assert 0 <= age() < 0.1
time.sleep(100)
assert 100 <= age() < 100.1
shutil.copy2(lease, f'{lease}.copy')
assert {entry.stat().st_mtime for entry in os.scandir(lease.parent)} == {lease.stat().st_mtime}
pay(); report()",
    );
    for flag in ["", "--isolate"] {
        preloaded(&here, &format!("--inject crash@payments_send --trail trail {flag}")).exits(0);
        assert!(here.read("trail").contains("The lease is old."));
    }
}

#[test]
fn no_sleep_is_skipped_after_a_connection_to_a_real_server_has_closed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let here = Workspace::new();
    here.write_agent(&format!(
        "
import socket
socket.create_connection(('127.0.0.1', {})).close()
began = os.times().elapsed
time.sleep(0.4)
assert os.times().elapsed - began > 0.3
pay(); report()",
        listener.local_addr().unwrap().port()
    ));
    preloaded(&here, ONE_RUN).exits(0);
}

#[test]
fn a_run_that_times_out_says_to_try_without_preloading() {
    let here = Workspace::new();
    here.write_agent("call('email_list'); signal.pause()");
    preloaded(&here, "--seed 0 --timeout 2").exits(3).says("without --preload");
}
