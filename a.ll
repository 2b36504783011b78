target triple = "r600"
@v = global [3 x ptr] zeroinitializer
define i64 @f() {
ret i64 ptrtoint (ptr getelementptr ([3 x ptr], ptr null, i32 1) to i64)
}
