//! An ARM64 server beside one of this machine's. `make test-arm` runs this, and names the two programs and modules.

use super::upgrade::{OLD_FEATURES, OLD_NATIVE_FEATURES, run};
use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

#[test]
#[ignore = "needs the ARM64 server"]
fn a_replica_on_the_other_cpu_ends_equal() {
    for (arm_leads, format) in [(false, FORMATS[0]), (true, FORMATS[0]), (false, FORMATS[1])] {
        let mut native = Server::new("repl-diskless-sync-delay 0", format).with_port();
        native.program = "redis-server".into();
        native.module = std::env::current_exe().unwrap().with_file_name("libbloomline.so");
        let (native, arm) = (native.started(), node("", format));
        assert_ne!(native.program, arm.program, "REDIS_SERVER must name the ARM64 server");
        let (primary, replica) = if arm_leads { (&arm, &native) } else { (&native, &arm) };

        // The first items arrive in a file, and the rest as commands.
        let mut client = primary.client();
        let write = |client: &mut Client, stage: &str| {
            for command in ["BF.MADD grown", "CF.INSERT table ITEMS", "TOPK.ADD top"] {
                client.with::<()>(command, items(stage, 0..20_000));
            }
            client.with::<()>("CF.MDEL table", items(stage, 0..9000));
        };
        client.run("TOPK.RESERVE top 10");
        write(&mut client, "file");
        follow(replica, primary);
        write(&mut client, "stream");
        OLD_FEATURES.iter().for_each(|calls| run(&mut client, calls));
        if format == FORMATS[0] {
            OLD_NATIVE_FEATURES.iter().for_each(|calls| run(&mut client, calls));
        }
        assert_same(replica, primary);
    }
}
