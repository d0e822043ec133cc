# Runs at delivery, before the user's own rules. Those may file or forward spam, but must not answer it.
# bayesd-hold sees to that. If it cannot be run, spam goes to Junk at once, and no rule sees it.
require ["fileinto", "ihave", "mailbox"];

if allof (header :is "X-Spam-Flag" "YES", not header :matches "X-Bayesd" "ham;*; by=*") {
    if ihave "vnd.dovecot.filter" {
        if filter "bayesd-hold" { stop; }
    }
    fileinto :create "Junk";
    stop;
}
