(* Of 30 calls of guarded, 10 catch what risky raises. *)
let[@inline never] risky n = if n mod 3 = 0 then raise Exit else String.length (string_of_int n)
let[@inline never] guarded n = try risky n with Exit -> -1
let () = for n = 1 to 30 do print_int (guarded n) done
