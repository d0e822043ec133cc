# Runs at delivery, before the user's own rules. Those may file spam where they like, but must not forward or answer it.
# bayesd-hold sees to that. If it cannot be run, spam goes to Junk at once, and no rule sees it.
require ["envelope", "fileinto", "ihave", "mailbox", "variables"];

if allof (header :is "X-Spam-Flag" "YES", not header :matches "X-Bayesd" "ham;*; by=*") {
    if allof (envelope :matches "to" "*", ihave "vnd.dovecot.filter") {
        if filter "bayesd-hold" "${1}" { stop; }
    }
    fileinto :create "Junk";
    stop;
}
